/* A Ruby extension that counts the collector's entries, which Ruby tells only to C code. */
#define EVENT_GC_ENTER 0x2000000

typedef unsigned long value;

void rb_add_event_hook(void (*hook)(void), unsigned int events, value data);
void rb_define_global_function(const char *name, value (*function)(void), int arguments);
void Init_gc_entries(void);

static value entries;

static void count_entry(void)
{
	entries++;
}

static value gc_entries(void)
{
	return entries << 1 | 1; /* a Fixnum */
}

void Init_gc_entries(void)
{
	rb_add_event_hook(count_entry, EVENT_GC_ENTER, 0);
	rb_define_global_function("gc_entries", gc_entries, 0);
}
