# Capstone, because Debian also has it as a static library.
LIBRARIES += capstone
