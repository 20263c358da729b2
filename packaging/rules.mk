PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# Nothing goes outside a PREFIX other than the system's own two.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)

# The time of the last commit, so that two builds of one commit are the same.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

fill_in = sed $(foreach name,PREFIX BINDIR INCLUDEDIR SYSCONFDIR VERSION,-e 's|@$(name)@|$($(name))|g')

# Each is SOURCE, then the name of the variable that holds its folder, then its path in there.
INSTALLED = \
	$(BUILD)/gcbpf:BINDIR:gcbpf \
	probes/gcbpf.h:INCLUDEDIR:gcbpf.h \
	$(BUILD)/gcbpf.1.in:DATADIR:man/man1/gcbpf.1 \
	packaging/gcbpf.pc.in:DATADIR:pkgconfig/gcbpf.pc \
	packaging/gcbpf.service.in:UNITDIR:gcbpf.service \
	packaging/completion/gcbpf.bash:DATADIR:bash-completion/completions/gcbpf \
	packaging/completion/gcbpf.zsh:ZSHDIR:_gcbpf \
	packaging/prometheus/rules.yml:DATADIR:gcbpf/rules.yml \
	packaging/prometheus/dashboard.json:DATADIR:gcbpf/dashboard.json
field = $(word $(2),$(subst :, ,$(1)))
destination = "$(DESTDIR)$($(call field,$(1),2))/$(call field,$(1),3)"

define install_one
	$(if $(filter %.in,$(2)),$(fill_in),cat) $(2) | \
		install -D -m $(if $(findstring :BINDIR:,$(1)),755,644) /dev/stdin $(call destination,$(1))

endef

.PHONY: install uninstall static image deb
install: $(BUILD)/gcbpf $(BUILD)/gcbpf.1.in ## install under PREFIX (/usr/local), within DESTDIR if given
	$(foreach item,$(INSTALLED),$(call install_one,$(item),$(call field,$(item),1)))
	install -d "$(DESTDIR)$(SYSCONFDIR)/gcbpf/hooks.d"
	test -e "$(DESTDIR)$(SYSCONFDIR)/default/gcbpf" || \
		install -D -m 644 packaging/gcbpf.default "$(DESTDIR)$(SYSCONFDIR)/default/gcbpf"
	echo "Installed $(DESTDIR)$(BINDIR)/gcbpf"

uninstall: ## remove what install put there, but for the settings
	rm -f $(foreach item,$(INSTALLED),$(call destination,$(item)))

$(BUILD)/gcbpf.1.in: $(BUILD)/gcbpf packaging/manual packaging/manual.awk packaging/gcbpf.1.in
	$(call say,MAN)
	packaging/manual $< $(VERSION) $(SOURCE_DATE_EPOCH) > $@

static: $(BUILD)/gcbpf-static ## build one file that needs no library

# The linker warns of each function that could load a module. static.c sees that none does.
$(BUILD)/gcbpf-static: PKG_CONFIG_FLAGS := --static
$(BUILD)/gcbpf-static: LIBRARIES += $(LOADED_LIBRARIES)
$(BUILD)/gcbpf-static: $(OBJECTS:%/tls.o=%/tls-linked.o) $(BUILD)/packaging/static.o \
		$(BUILD)/packaging/static_elfutils.o
	$(call say,LINK)
	$(CC) $(CFLAGS) -static-pie -s -Wl,-z,relro,-z,now,--gc-sections $(LDFLAGS) -o $@ $^ $(LIBS) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }

$(BUILD)/%-linked.o: %.c $(BUILD)/%.o
	$(compile)

image: $(BUILD)/gcbpf-static ## write an OCI image of that file, with no container engine
	$(call install_packages,image)
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/kubernetes/image $< \
		$(ARCH:x86=amd64) $(VERSION) $(BUILD)/gcbpf-image.tar
	echo "Wrote $(BUILD)/gcbpf-image.tar"

deb: $(BUILD)/gcbpf $(BUILD)/gcbpf.1.in ## build a Debian package
	$(call install_packages,deb)
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD))/deb/debian/gcbpf PREFIX=/usr \
		UNITDIR=/lib/systemd/system ZSHDIR=/usr/share/zsh/vendor-completions >/dev/null
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/debian/build $(BUILD) $(VERSION)
