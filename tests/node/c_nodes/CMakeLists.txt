# The tests compile these as a user would. The target only tells clang-tidy and editors how.
add_library(tl_c_nodes OBJECT EXCLUDE_FROM_ALL dial.c layout.c shrinker.c sleeper.c
            ${PROJECT_SOURCE_DIR}/examples/c-node/imu.c)
target_link_libraries(tl_c_nodes PRIVATE tl_public_headers)
