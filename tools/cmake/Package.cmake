# `cpack` in the build directory packs what Install.cmake installs: a Debian package and a tarball.

set(CPACK_GENERATOR TGZ)
if(NOT CMAKE_CROSSCOMPILING)  # dpkg would give the package the architecture of this machine.
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME inlog-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR inlog)
set(CPACK_PACKAGE_CONTACT "The inlog project")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Topics, partitions, consumer groups and transactions in a directory, with no
server: the C++20 library with its CMake package, the command line inlog and
the load generator inlog-bench.")
# What the programs load is read from them. Whoever links inlog needs these too.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(depends libabsl-dev pkgconf)
if(NOT INLOG_SHARED)
  list(APPEND depends libisal-dev liblz4-dev libre2-dev librocksdb-dev libsnappy-dev libzstd-dev
                      zlib1g-dev)
  if(TARGET inlog_kafka)
    list(APPEND depends librdkafka-dev)
  endif()
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
# For inlog/testing/gtest.h, inlog/json.h, the built-in connectors and the examples.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libgmock-dev, nlohmann-json3-dev, libcsv-dev, libsimdjson-dev, libsqlite3-dev, libboost-dev")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)

include(CPack)
