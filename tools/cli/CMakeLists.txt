find_package(CLI11 CONFIG REQUIRED)
pkg_check_modules(inlog_edit REQUIRED IMPORTED_TARGET libedit)

# What `inlog` and `inlog-bench` share: flags, tables, the terminal and the way to a cluster.
set(shared cluster_view.cc console.cc execute.cc holder.cc input_file.cc interrupt.cc json_writer.cc
           output_file.cc parser.cc progress.cc properties.cc repeatable_input.cc
           session.cc table.cc target.cc text.cc
           times.cc wait_breaker.cc warnings.cc
           manual/bash_completion.cc manual/man_page.cc manual/zsh_completion.cc)
add_library(inlog_console STATIC ${shared})
inlog_strict(inlog_console)
target_include_directories(inlog_console PUBLIC .. ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_console
  PUBLIC inlog::text absl::str_format absl::strings nlohmann_json::nlohmann_json simdjson::simdjson
  PRIVATE CLI11::CLI11)
if(TARGET inlog::kafka)
  target_link_libraries(inlog_console PRIVATE inlog::kafka)
  set_source_files_properties(target.cc PROPERTIES COMPILE_DEFINITIONS INLOG_HAS_KAFKA)
endif()

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources ${shared})
add_executable(inlog_cli ${sources})
inlog_strict(inlog_cli)
set_target_properties(inlog_cli PROPERTIES
  OUTPUT_NAME inlog RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(inlog_cli PRIVATE
  inlog_console inlog::connect_file inlog::connect_sqlite PkgConfig::inlog_edit PkgConfig::inlog_re2)
add_subdirectory(report)

# `inlog run` finds the installed drop-in by its path from the program's own folder.
if(TARGET inlog_rdkafka_shared)
  include(GNUInstallDirs)
  file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/inlog/rdkafka)
  set_source_files_properties(commands/run.cc PROPERTIES
    COMPILE_DEFINITIONS INLOG_INSTALLED_RDKAFKA="${installed}")
endif()

# CLI11 is slow to optimize, and runs once.
set_source_files_properties(parser.cc PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS INLOG_VERSION="${PROJECT_VERSION}")
