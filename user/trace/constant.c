#include "trace/constant.h"

#include <unistd.h>

#include "base/text.h"
#include "model/span.h"
#include "trace/reopen.h"

#define STRINGS_PER_FILE 4096
#define LABEL_TABLE_MASK ((1U << (NAME_FILE_SHIFT - NAME_LABEL_SHIFT)) - 1)

struct string_read {
	u64 offset;
	char text[NAME_SIZE];
	bool found;
};

static void constant_read_string(int fd, void *data)
{
	struct string_read *job = data;

	job->found = fd >= 0 && pread(fd, job->text, NAME_SIZE - 1, (off_t)job->offset) > 0;
}

static char *constant_read_static(struct file *file, u64 address)
{
	const struct segment *segment = image_segment_at(&file->plan->segments, address);
	struct string_read *job;
	char *text;

	if (!segment)
		return NULL;
	job = g_new0(struct string_read, 1);
	job->offset = address - segment->address + segment->offset;
	if (!reopen_run(file, constant_read_string, g_free, job))
		return NULL;
	text = job->found ? text_clean(job->text, NAME_SIZE) : NULL;
	g_free(job);
	return text;
}

const char *constant_name(struct files *files, u64 name)
{
	struct file *file = files_with_id(files, (u16)(name >> NAME_FILE_SHIFT));
	const char *label;
	char *text;

	if (!file)
		return NULL;
	text = g_hash_table_lookup(file->strings, GSIZE_TO_POINTER(name));
	if (text)
		return text;
	if (g_hash_table_size(file->strings) >= STRINGS_PER_FILE)
		return OTHER_NAME;
	if (name >> NAME_KIND_SHIFT == NAME_STATIC) {
		text = constant_read_static(file, name & NAME_ADDRESS_MASK);
	} else {
		label = plan_label(file->plan, name >> NAME_LABEL_SHIFT & LABEL_TABLE_MASK,
				   (u32)name);
		text = label ? text_clean(label, NAME_SIZE) : NULL;
	}
	if (text)
		g_hash_table_insert(file->strings, GSIZE_TO_POINTER(name), text);
	return text;
}
