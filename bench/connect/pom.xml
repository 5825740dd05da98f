<?xml version="1.0" encoding="UTF-8"?>
<!-- Adds Kafka Connect's file connectors to the parent's Kafka. Nothing is built from it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>inlog</groupId>
    <artifactId>kafka-oracle</artifactId>
    <version>0</version>
    <relativePath>../../tests/conformance/pom.xml</relativePath>
  </parent>
  <artifactId>connect-peer</artifactId>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-runtime</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-file</artifactId>
      <version>${kafka.version}</version>
    </dependency>
  </dependencies>
</project>
