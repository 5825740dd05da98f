# How inlog's own targets are compiled. Nothing here reaches a project that uses inlog.

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and microbenchmarks" ON)
  option(INLOG_WERROR "Treat compiler warnings as errors" OFF)
  option(INLOG_SHARED "Install libinlog.so in place of the static libraries" OFF)
  option(INLOG_REFERENCE "Make and install the API reference, which needs Doxygen" OFF)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_CXX_EXTENSIONS OFF)
endif()

# What the public headers include.
set(inlog_public_libraries absl::log_severity absl::status absl::statusor absl::time)

# For the library, the command line and the benchmarks.
function(inlog_strict target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
      -Woverloaded-virtual -Wimplicit-fallthrough $<$<BOOL:${INLOG_WERROR}>:-Werror>)
    # When GCC 12 optimizes fully, it gives these two for correct uses of std::string and
    # std::optional. Debug builds keep them.
    target_compile_options(${target} PRIVATE
      "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Debug>>>:-Wno-restrict;-Wno-maybe-uninitialized>")
    # Clang 22 warns of __COUNTER__, which every compiler has, and of libstdc++ 12's use of its own
    # deprecated functions in std::stable_sort.
    if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
      target_compile_options(${target} PRIVATE -Wno-c2y-extensions -U__DEPRECATED)
    endif()
  endif()
endfunction()

# The library inlog::NAME, which builds on inlog::inlog. Its sources follow the name.
function(inlog_add_on name)
  add_library(inlog_${name} STATIC ${ARGN})
  add_library(inlog::${name} ALIAS inlog_${name})
  inlog_strict(inlog_${name})
  set_target_properties(inlog_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_include_directories(inlog_${name} PRIVATE ${PROJECT_SOURCE_DIR}/engine)
  target_link_libraries(inlog_${name}
    PUBLIC inlog::inlog PRIVATE absl::cleanup absl::str_format absl::strings)
endfunction()

# Under CMAKE_UNITY_BUILD, makes one unit of each folder's sources, for every target below `folder`.
# CMake's own batches would all change with each new file, and so miss the compiler's cache.
function(inlog_unite_folders folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
      cmake_path(GET source PARENT_PATH parent)
      cmake_path(RELATIVE_PATH parent BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${parent} group)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(next IN LISTS below)
    inlog_unite_folders(${next})
  endforeach()
endfunction()
