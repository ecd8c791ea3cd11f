# find_package(Tenon). Every path is relative to this file, so the installed tree can move.
#   Tenon::tenon  libtenon, for applications
#   Tenon::onnx   libtenon-onnx, if it was built
#   Tenon::cli    the tenon command, if it was built
#   Tenon::sdk    the headers for plugins, whose functions are in TenonPlugin.cmake

include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
set_target_properties(Tenon::sdk PROPERTIES
  TENON_VERSION_SCRIPT "${CMAKE_CURRENT_LIST_DIR}/plugin.map")

foreach(tenon_component IN LISTS Tenon_FIND_COMPONENTS)
  if(TARGET Tenon::${tenon_component})
    set(Tenon_${tenon_component}_FOUND TRUE)
  elseif(Tenon_FIND_REQUIRED_${tenon_component})
    set(Tenon_FOUND FALSE)
    set(Tenon_NOT_FOUND_MESSAGE "this Tenon has no component '${tenon_component}'")
  endif()
endforeach()
