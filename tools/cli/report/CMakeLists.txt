# The page, its style and its script become one string literal in the program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.html page.js)
file(READ page.css style)
file(READ page.js script)
file(READ page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
target_include_directories(inlog_cli PRIVATE ${PROJECT_BINARY_DIR}/tools)
