PAGE_SCRIPTS := $(wildcard user/report/page/*.js)

# page.c takes these in with .incbin, which dependency files do not show.
$(BUILD)/user/report/page.o: $(wildcard user/report/page/*)

LINTERS += lint-javascript
lint-javascript:
	cat $(sort $(PAGE_SCRIPTS)) | NODE_PATH=/usr/share/nodejs eslint --format unix \
		--stdin --stdin-filename $(firstword $(PAGE_SCRIPTS))

PROTOS += profile
