# An ALSA plug-in that stands in for a sound card.
add_library(fake_sound_card MODULE fake_card.c)
target_compile_definitions(fake_sound_card PRIVATE PIC)
target_link_libraries(fake_sound_card PRIVATE PkgConfig::alsa)
set_target_properties(fake_sound_card PROPERTIES C_VISIBILITY_PRESET default)
