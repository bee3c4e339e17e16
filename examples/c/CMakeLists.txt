cmake_minimum_required(VERSION 3.20)
project(brightest LANGUAGES C)

find_package(ppipe REQUIRED)
add_executable(brightest brightest.c)
target_link_libraries(brightest PRIVATE ppipe::ppipe)
