# What each release promised of the command, its JSON, the flags and the Python package.
if(NOT TARGET tenon_cli OR NOT TARGET tenon_plugin_onednn)
  return()
endif()

set(parts options json flags)
if(TARGET tenon_python)
  list(APPEND parts python)
endif()
foreach(part IN LISTS parts)
  tenon_add_script_test(compat_surface_${part} ${CMAKE_CURRENT_SOURCE_DIR}/run ${part}
    LABELS unsanitized)
endforeach()
if(TARGET tenon_python)
  set_tests_properties(compat_surface_python PROPERTIES RESOURCE_LOCK python_environment)
  tenon_add_script_test(compat_surface_widening ${CMAKE_CURRENT_SOURCE_DIR}/widened_test.py
    LABELS unsanitized)
endif()
