set file_search_path = {{ folder | literal }}
