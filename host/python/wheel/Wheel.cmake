# Turns the installed tree into a wheel's. Its prefix is the package tenon_tree.

# A wheel has no symlinks, so the real file takes the SONAME.
get_target_property(soversion tenon SOVERSION)
set_target_properties(tenon PROPERTIES VERSION ${soversion})

install(TARGETS tenon_python DESTINATION ${SKBUILD_PLATLIB_DIR}/tenon)

# In an active virtual environment, `tenon` on PATH leads CMake here.
install(FILES wheel/TenonConfig.cmake ${PROJECT_BINARY_DIR}/package/TenonConfigVersion.cmake
  DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/Tenon)

find_program(TENON_PATCHELF patchelf)
if(NOT TENON_PATCHELF)
  message(FATAL_ERROR "Tenon: cannot build a wheel: install patchelf")
endif()
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_LIST_DIR}/bundle.py]] [[${TENON_PATCHELF}]]
  \"\${CMAKE_INSTALL_PREFIX}\" [[${SKBUILD_PLATLIB_DIR}/tenon/$<TARGET_FILE_NAME:tenon_python>]])")
