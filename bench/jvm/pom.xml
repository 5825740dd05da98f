<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the peers that tools/race runs. Kafka comes from the parent. Nothing is built from it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>inlog</groupId>
    <artifactId>kafka-oracle</artifactId>
    <version>0</version>
    <relativePath>../../tests/conformance/pom.xml</relativePath>
  </parent>
  <artifactId>peers</artifactId>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.aeron</groupId>
      <artifactId>aeron-all</artifactId>
      <version>1.49.3</version>
    </dependency>
    <dependency>
      <groupId>net.openhft</groupId>
      <artifactId>chronicle-queue</artifactId>
      <version>2026.4</version>
      <exclusions>
        <!-- It would report each run to its makers. -->
        <exclusion>
          <groupId>net.openhft</groupId>
          <artifactId>chronicle-analytics</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- The one that the parent's logger fits. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
