# A pkg-config file for each installed library, made from what its target links.

# Appends what it takes to link `item` to the lists `requires` and `libs`.
function(inlog_pc_dependency item)
  if(item MATCHES "^absl::(.*)")
    list(APPEND requires absl_${CMAKE_MATCH_1})
  elseif(item MATCHES "^inlog(::inlog|_shared)$")
    list(APPEND requires inlog)
  elseif(item MATCHES "^inlog::(.*)")
    string(REPLACE _ - name inlog-${CMAKE_MATCH_1})
    list(APPEND requires ${name})
  elseif(item MATCHES "^PkgConfig::(.*)")
    # Under Requires, their Cflags would reach the program, and some of those choose a C++ standard.
    list(APPEND libs ${${CMAKE_MATCH_1}_LDFLAGS})
  elseif(item STREQUAL Threads::Threads)
    list(APPEND libs -pthread)
  elseif(NOT item MATCHES "^\\$<BUILD_INTERFACE:")
    if(TARGET ${item})
      get_target_property(item ${item} LOCATION)
    endif()
    cmake_path(GET item PARENT_PATH folder)
    cmake_path(GET item STEM name)
    string(REGEX REPLACE ^lib -l flag ${name})
    list(APPEND libs -L${folder} ${flag})
  endif()
  return(PROPAGATE requires libs)
endfunction()

# Installs `name`.pc for `target`.
function(inlog_install_pc name target)
  string(REPLACE _ - name ${name})
  set(requires "")
  set(libs "")
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    # Not under Libs.private: the archive is the only library, so every program needs these.
    get_target_property(items ${target} LINK_LIBRARIES)
    list(FILTER items EXCLUDE REGEX "^::@")  # CMake's notes of the folder that added an item.
  else()
    get_target_property(items ${target} INTERFACE_LINK_LIBRARIES)
  endif()
  foreach(item IN LISTS items)
    inlog_pc_dependency(${item})
  endforeach()
  foreach(folder IN LISTS CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    list(REMOVE_ITEM libs -L${folder})
  endforeach()
  if(NOT type STREQUAL INTERFACE_LIBRARY)
    list(PREPEND libs "-L\${libdir}" -l$<TARGET_FILE_BASE_NAME:${target}>)
  endif()
  list(REMOVE_DUPLICATES requires)
  list(JOIN requires " " requires)
  list(JOIN libs " " libs)
  # Relative to the file, so that an install can be moved.
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
             OUTPUT_VARIABLE headers)
  file(GENERATE OUTPUT pkgconfig/${name}.pc CONTENT "libdir=\${pcfiledir}/..
includedir=\${libdir}/${headers}

Name: ${name}
Description: ${PROJECT_DESCRIPTION}
Version: ${PROJECT_VERSION}
Requires: ${requires}
Cflags: -std=c++20 -I\${includedir}
Libs: ${libs}
")
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
