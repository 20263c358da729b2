#include "resolve/naming.h"

#include <string.h>

#include "model/span.h"

#define ELLIPSIS "…"

struct field naming_field(const struct naming *naming, u32 index)
{
	return index < naming->field_count ? naming->fields[index] : (struct field){0};
}

/* The end of a path says the most, and the start of a name. */
static void naming_copy(char into[TEXT_SIZE], struct naming_text text, bool keeps_end)
{
	g_autofree char *clean = text_clean(text.bytes ? text.bytes : "", text.size);
	const size_t length = strlen(clean), room = TEXT_SIZE - sizeof(ELLIPSIS);

	if (length < TEXT_SIZE)
		g_strlcpy(into, clean, TEXT_SIZE);
	else if (keeps_end)
		g_snprintf(into, TEXT_SIZE, ELLIPSIS "%s",
			   g_utf8_find_next_char(clean + length - room - 1, NULL));
	else
		g_snprintf(into, TEXT_SIZE, "%.*s" ELLIPSIS,
			   (int)(g_utf8_find_prev_char(clean, clean + room + 1) - clean), clean);
}

void naming_add(struct naming *naming, struct naming_text function, struct naming_text file,
		u32 line, bool is_library)
{
	struct named_call *call;

	if (naming->call_count == NAMING_CALLS) {
		naming->calls[NAMING_CALLS - 1] = (struct named_call){UNKNOWN_NAME};
		return;
	}
	naming->calls = g_renew(struct named_call, naming->calls, naming->call_count + 1);
	call = &naming->calls[naming->call_count++];
	*call = (struct named_call){.line = line, .is_library = is_library};
	naming_copy(call->function, function, false);
	naming_copy(call->file, file, true);
	if (!*call->function)
		g_strlcpy(call->function, UNKNOWN_NAME, TEXT_SIZE);
}

void naming_add_unknown(struct naming *naming)
{
	naming_add(naming, NAMING_TEXT(""), NAMING_TEXT(""), 0, false);
}

void naming_set_class(struct naming *naming, struct naming_text name)
{
	naming_copy(naming->object_class, name, false);
}
