# Most of the time that a source takes to compile goes into its headers. So the sources of a folder
# can be compiled as one, for which their private names must differ. CMake's own unity build can't do
# this for us: it leaves out every source that has flags of its own.

# usage: briskgemm_merge_sources(VARIABLE NAME [ROOT])
# Replaces the list `variable` by one generated source for each of their folders. It is called
# merged/FOLDER/`name`, where FOLDER starts from ROOT, or else from the current folder.
function(briskgemm_merge_sources variable name)
  set(root ${CMAKE_CURRENT_SOURCE_DIR})
  if(ARGN)
    set(root ${ARGN})
  endif()
  set(folders)
  foreach(source ${${variable}})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${root} OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${root} OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND lines_of_${folder} "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)

  set(merged)
  foreach(folder ${folders})
    set(file ${CMAKE_CURRENT_BINARY_DIR}/merged/${folder}/${name})
    set(lines "${lines_of_${folder}}")
    file(CONFIGURE OUTPUT ${file} CONTENT "@lines@" @ONLY)
    list(APPEND merged ${file})
  endforeach()
  set(${variable} ${merged} PARENT_SCOPE)
endfunction()
