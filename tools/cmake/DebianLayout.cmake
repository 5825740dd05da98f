# Run by CPack before it packs. Debian's zsh reads site-functions only under /usr/local.
if(CPACK_GENERATOR STREQUAL DEB)
  if(EXISTS ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)  # A cross build may have none.
    file(RENAME ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh/site-functions
                ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh/vendor-completions)
  endif()
endif()
