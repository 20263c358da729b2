LIBRARIES += ncursesw
