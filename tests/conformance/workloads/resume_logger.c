/* A profiler for .NET. Before the runtime wakes its threads, it writes a line to $RESUME_LOG. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Places in the tables of IClassFactory, ICorProfilerCallback and ICorProfilerInfo. */
enum {
	QUERY_INTERFACE = 0,
	CREATE_INSTANCE = 3,
	INITIALIZE = 3,
	SET_EVENT_MASK = 16,
	RUNTIME_RESUME_STARTED = 45,
	METHODS = 128,
};

#define MONITOR_SUSPENDS 0x10000
#define CALLBACK_2 0x8a8cc829 /* the start of ICorProfilerCallback2's GUID */
#define NO_INTERFACE ((int)0x80004002)

struct object {
	void **methods;
};

int DllGetClassObject(const void *class, const void *interface, struct object **result);

static void *factory_methods[METHODS], *profiler_methods[METHODS];
static struct object factory = {factory_methods}, profiler = {profiler_methods};
static int log_fd;

static int succeed(void)
{
	return 0;
}

static int query_interface(struct object *self, const unsigned int *guid, struct object **result)
{
	*result = *guid == CALLBACK_2 ? self : NULL;
	return *result ? 0 : NO_INTERFACE;
}

static int create_instance(void *self, void *outer, const void *guid, struct object **result)
{
	(void)self, (void)outer, (void)guid;
	*result = &profiler;
	return 0;
}

static int initialize(void *self, struct object *info)
{
	int (*set_event_mask)(struct object *, int) = info->methods[SET_EVENT_MASK];
	const char *path = getenv("RESUME_LOG");

	(void)self;
	log_fd = path ? open(path, O_WRONLY) : -1;
	return set_event_mask(info, MONITOR_SUSPENDS);
}

static int resume_started(void)
{
	return write(log_fd, "resuming\n", 9) < 0;
}

int DllGetClassObject(const void *class, const void *interface, struct object **result)
{
	(void)class, (void)interface;
	for (int i = 0; i < METHODS; i++)
		factory_methods[i] = profiler_methods[i] = succeed;
	factory_methods[CREATE_INSTANCE] = create_instance;
	profiler_methods[QUERY_INTERFACE] = query_interface;
	profiler_methods[INITIALIZE] = initialize;
	profiler_methods[RUNTIME_RESUME_STARTED] = resume_started;
	*result = &factory;
	return 0;
}
