if(NOT TL_HAS_ui)
    return()
endif()

tl_folder(web tl_client PkgConfig::microhttpd)

# The page becomes C, so that the program needs no file: `{"/app.js", "\x2f…", size}`.
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*.html page/*.js page/*.css page/*.svg)
set(entries "")
foreach(name ${files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
    file(SIZE ${CMAKE_CURRENT_SOURCE_DIR}/page/${name} size)
    file(READ page/${name} text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND entries "{\"/${name}\", \"${text}\", ${size}},\n")
endforeach()
file(CONFIGURE OUTPUT page.inc CONTENT "@entries@" @ONLY)
target_include_directories(tl_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
