# Libraries for LD_PRELOAD that stand in for absent hardware.
add_library(fake_v4l2 MODULE fake_v4l2.c)
set_target_properties(fake_v4l2 PROPERTIES C_VISIBILITY_PRESET default)
