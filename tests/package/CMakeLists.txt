set(toolchain -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
              "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}")

# Builds the program in app/ against inlog, in both of the ways that the README gives.
foreach(way IN ITEMS find_package fetch_content)
  add_test(NAME package_${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test ${way} ${PROJECT_BINARY_DIR} ${toolchain}
            "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
  set_tests_properties(package_${way} PROPERTIES LABELS package PROCESSORS 2 TIMEOUT 1800)
endforeach()

# Runs the README's examples from each package that CPack makes.
foreach(kind IN ITEMS DEB TGZ)
  add_test(NAME release_${kind}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/release_test ${kind} ${PROJECT_BINARY_DIR} ${toolchain})
  set_tests_properties(release_${kind} PROPERTIES LABELS package SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

add_test(NAME install
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
add_test(NAME reference COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reference_test)
add_test(NAME shared_library
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/shared_test ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
set_tests_properties(install reference shared_library PROPERTIES LABELS package TIMEOUT 600)
# It builds in the directory that the others install from.
set_tests_properties(shared_library PROPERTIES RUN_SERIAL ON)
