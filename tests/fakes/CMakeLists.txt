# Libraries for LD_PRELOAD that stand in for absent hardware.
add_library(fake_v4l2 MODULE fake_v4l2.c)
set_target_properties(fake_v4l2 PROPERTIES C_VISIBILITY_PRESET default)

# This one is found through LD_LIBRARY_PATH, as the Vulkan loader.
list(GET vulkan_LINK_LIBRARIES 0 vulkan_loader)
add_library(failing_vulkan MODULE failing_vulkan.c)
target_include_directories(failing_vulkan SYSTEM PRIVATE ${vulkan_INCLUDE_DIRS})
target_compile_definitions(failing_vulkan PRIVATE LOADER="${vulkan_loader}")
set_target_properties(failing_vulkan PROPERTIES C_VISIBILITY_PRESET default OUTPUT_NAME vulkan SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY failing_vulkan)

# It runs before a sanitizer has started, so it is built without one.
add_library(failing_steps MODULE failing_steps.c)
set_target_properties(failing_steps PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(failing_steps PRIVATE -fno-sanitize=all -fno-builtin -U_FORTIFY_SOURCE)
target_link_options(failing_steps PRIVATE -fno-sanitize=all)

# An ALSA plug-in that stands in for a sound card.
add_library(fake_sound_card MODULE fake_sound_card.c)
target_compile_definitions(fake_sound_card PRIVATE PIC)
target_link_libraries(fake_sound_card PRIVATE PkgConfig::alsa)
set_target_properties(fake_sound_card PROPERTIES C_VISIBILITY_PRESET default)
