# How inlog's own targets are compiled. Nothing here reaches a project that uses inlog.

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and microbenchmarks" ON)
  option(INLOG_WERROR "Treat compiler warnings as errors" OFF)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_CXX_EXTENSIONS OFF)
endif()

# For the library, the command line and the benchmarks.
function(inlog_strict target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
      -Woverloaded-virtual -Wimplicit-fallthrough $<$<BOOL:${INLOG_WERROR}>:-Werror>)
    # This one warns of __COUNTER__, which every compiler has, and of libstdc++ 12's use of its own
    # deprecated functions in std::stable_sort.
    if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
      target_compile_options(${target} PRIVATE -Wno-c2y-extensions -U__DEPRECATED)
    endif()
  endif()
endfunction()
