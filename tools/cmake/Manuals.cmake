# Each program's man page and completion scripts. The program prints them itself, so they follow
# its flags.

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages or completion: a cross build needs CMAKE_CROSSCOMPILING_EMULATOR for them")
  return()
endif()

add_custom_target(inlog_manuals ALL)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manuals)

function(inlog_manual program form name destination)
  set(file ${PROJECT_BINARY_DIR}/manuals/${name})
  add_custom_command(OUTPUT ${file} COMMAND ${program} --generate ${form} > ${file}
                     DEPENDS ${program} VERBATIM)
  target_sources(inlog_manuals PRIVATE ${file})
  install(FILES ${file} DESTINATION ${destination})
endfunction()

foreach(program IN ITEMS inlog_cli inlog_load_generator)
  get_target_property(name ${program} OUTPUT_NAME)
  inlog_manual(${program} man ${name}.1 ${CMAKE_INSTALL_MANDIR}/man1)
  inlog_manual(${program} bash ${name} ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  inlog_manual(${program} zsh _${name} ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endforeach()
