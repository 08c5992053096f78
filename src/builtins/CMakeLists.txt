# One program per set of dependencies, so that no node pays for loading libraries that it does not use.

# Makes the program tatolab-<name> out of common/ and the SOURCES patterns. It sees only the public API and LIBRARIES.
function(tl_builtins name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    if(DEFINED TL_HAS_${name} AND NOT TL_HAS_${name})
        return()
    endif()
    file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES} common/*.c)
    add_executable(tatolab-${name} ${sources})
    target_include_directories(tatolab-${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(tatolab-${name} PRIVATE tl_public_headers tatolab m ${arg_LIBRARIES})
    set_target_properties(tatolab-${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec
                          INSTALL_RPATH "$ORIGIN/../lib")
    install(TARGETS tatolab-${name} RUNTIME DESTINATION tatolab/libexec)
endfunction()

# Shared by the programs that convert audio, and by the SDK's audio windows.
if(TL_HAS_resampler)
    add_library(tl_resampler STATIC audio/resampler.c)
    target_include_directories(tl_resampler PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(tl_resampler PUBLIC tl_public_headers tatolab m PkgConfig::swresample PkgConfig::avutil)
endif()

tl_builtins(plain SOURCES pattern/*.c wav/*.c)
tl_builtins(ffmpeg SOURCES camera/*.c codec/*.c ffmpeg/*.c file/*.c mp4/*.c network/*.c publish/*.c tracks/*.c
            LIBRARIES PkgConfig::avformat PkgConfig::avcodec PkgConfig::swscale PkgConfig::swresample PkgConfig::avutil
                      PkgConfig::jansson tl_resampler Threads::Threads)
tl_builtins(alsa SOURCES audio/alsa_device.c audio/devices.c audio/microphone_source.c audio/speaker_sink.c
            LIBRARIES PkgConfig::alsa PkgConfig::jansson tl_resampler)
tl_builtins(sdl SOURCES display/*.c LIBRARIES PkgConfig::sdl)
tl_builtins(viewer SOURCES viewer/*.c LIBRARIES tl_http PkgConfig::avcodec PkgConfig::avutil)
if(TL_HAS_viewer)
    tl_embed_page(tatolab-viewer viewer/page)
endif()
