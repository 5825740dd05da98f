# Builds the program in app/ against inlog, in both of the ways that the README gives.
foreach(way IN ITEMS find_package fetch_content)
  add_test(NAME package_${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test ${way} ${PROJECT_BINARY_DIR}
            -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
            "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
            "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}")
  set_tests_properties(package_${way} PROPERTIES LABELS tooling PROCESSORS 2 TIMEOUT 1800)
endforeach()
