# Short programs and plugins. The tests run each of them.
add_subdirectory(device)
add_subdirectory(level_zero_image)
