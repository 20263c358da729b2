#include "trace/constant.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/text.h"
#include "model/span.h"

#define STRINGS_PER_FILE 4096
#define LABEL_TABLE_MASK ((1U << (NAME_FILE_SHIFT - NAME_LABEL_SHIFT)) - 1)

struct string_read {
	char path[32];
	u64 offset;
	char text[NAME_SIZE];
	bool found;
};

static void constant_read_string(void *data)
{
	struct string_read *job = data;
	int fd = open(job->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	job->found = fd >= 0 && pread(fd, job->text, NAME_SIZE - 1, (off_t)job->offset) > 0;
	close(fd);
}

static char *constant_read_static(struct file *file, u64 address)
{
	const struct segment *segment = image_segment_at(&file->plan->segments, address);
	g_autofree struct string_read *job = g_new0(struct string_read, 1);

	if (!segment || file->is_mute)
		return NULL;
	snprintf(job->path, sizeof(job->path), "/proc/self/fd/%d", file->fd);
	job->offset = address - segment->address + segment->offset;
	if (guard_run(constant_read_string, g_free, job))
		return job->found ? text_clean(job->text, NAME_SIZE) : NULL;
	job = NULL;
	file->is_mute = true;
	return NULL;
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
