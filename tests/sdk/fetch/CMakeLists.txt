cmake_minimum_required(VERSION 3.22)
project(fetching LANGUAGES C)

include(FetchContent)
FetchContent_Declare(Tenon GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(Tenon)

add_executable(classify ${APPLICATION})
target_link_libraries(classify PRIVATE Tenon::tenon Tenon::onnx)
tenon_add_plugin(acme ${PLUGIN})
