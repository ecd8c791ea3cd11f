# Short programs and plugins. The tests run each of them.
add_subdirectory(device)
add_subdirectory(level_zero_image)
add_subdirectory(level_zero_kernel)
add_subdirectory(hot)
add_subdirectory(linalg)
add_subdirectory(tour)
