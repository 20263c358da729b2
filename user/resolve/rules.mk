# Capstone, because Debian also has it as a static library. Its tables for other machines would
# take 3 MB in every run, so their entry points are defined away and the linker leaves them out.
CAPSTONE_UNUSED := AArch64 ARM EVM M680X M68K Mips PPC Sparc SystemZ TMS320C64x XCore
EXTRA_LIBS += $(foreach machine,$(CAPSTONE_UNUSED),\
	-Wl,--defsym=$(machine)_global_init=0,--defsym=$(machine)_option=0) \
	$(if $(wildcard $(shell $(CC) -print-file-name=libcapstone.a)),-l:libcapstone.a,-lcapstone)

# libdw reads unwinding tables and lines. Debian has libiberty's demanglers only as an archive.
LIBRARIES += libdw
EXTRA_LIBS += -liberty
