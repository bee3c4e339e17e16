# Compiler options for all of ppipe's own code: the target ppipe_options.
add_library(ppipe_options INTERFACE)
target_include_directories(ppipe_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(ppipe_options INTERFACE
  $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE> _FILE_OFFSET_BITS=64 PPIPE_VERSION="${PROJECT_VERSION}")

# No contraction, so that every device gives the same bits. The two "no-" options change no result:
# they let loops with square roots and comparisons be vectorised.
set(c_options -ffp-contract=off -fno-math-errno -fno-trapping-math
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(PPIPE_WERROR)
  list(APPEND c_options -Werror)
endif()
if(PPIPE_SANITIZE)
  list(APPEND c_options -fsanitize=${PPIPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(ppipe_options INTERFACE -fsanitize=${PPIPE_SANITIZE})
endif()
target_compile_options(ppipe_options INTERFACE "$<$<COMPILE_LANGUAGE:C>:${c_options}>")
