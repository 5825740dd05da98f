# Read by find_package(inlog), if inlog was built with INLOG_SHARED.

include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/inlogTargets.cmake)
