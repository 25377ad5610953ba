# Most of the time that a source takes to compile goes into its headers. So the sources of a folder
# can be compiled as one, for which their private names must differ. CMake's own unity build can't do
# this for us: it leaves out every source that has flags of its own.

# Replaces the list `variable`, of paths from the current folder, by one generated source for each of
# their folders. It is called merged/FOLDER/`name`.
function(briskgemm_merge_sources variable name)
  set(folders)
  foreach(source ${${variable}})
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    set(path ${CMAKE_CURRENT_SOURCE_DIR}/${source})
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
