/* Pods are named by the kubelet's logs, and workloads by their pods. */
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "scope/kubelet.h"
#include "scope/service.h"

#include <cmocka.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "f123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define SLICE "kubepods-burstable-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice"

static void assert_workload(const char *pod, const char *node, const char *expected)
{
	struct pod_names names = {.container = "etcd"};
	g_autofree char *found = NULL;

	g_strlcpy(names.pod, pod, sizeof(names.pod));
	found = kubelet_workload(&names, node);
	assert_string_equal(found, expected);
}

static void test_workloads_by_name(void **state)
{
	(void)state;
	assert_workload("coredns-5d78c9869d-x2k9p", NULL, "coredns");
	assert_workload("kube-proxy-7xq2z", NULL, "kube-proxy");
	assert_workload("kafka-12", NULL, "kafka");
	assert_workload("backup-29012345-w8m4t", NULL, "backup");
	assert_workload("shard-2-w8m4t", NULL, "shard-2");
	assert_workload("debug-shell", NULL, "debug-shell");
	assert_workload("kube-apiserver-cp-1", "CP-1.example.org", "kube-apiserver");
	assert_workload("kube-apiserver-cp-1.example.org", "cp-1", "kube-apiserver");
	assert_workload("etcd-ip-10-0-0-1", "elsewhere", "etcd");
	assert_workload("vault-ip-10-0-0-1", "elsewhere", "vault-ip-10-0-0-1");
}

/* The names are made as the Deployment and ReplicaSet controllers make them. */
static void test_every_pod_of_a_deployment_has_its_name(void **state)
{
	static const char alphabet[] = "bcdfghjklmnpqrstvwxz2456789";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int round = 0; round < 5000; round++) {
		g_autofree char *name = g_strnfill(g_rand_int_range(random, 3, 57), 'a');
		g_autofree char *hash = g_strdup_printf("%u", g_rand_int(random) | 1 << 20);
		g_autoptr(GString) pod = g_string_new(NULL);

		name[strlen(name) / 2] = '-';
		for (char *digit = hash; *digit; digit++)
			*digit = alphabet[*digit % strlen(alphabet)];
		g_string_printf(pod, "%s-%s-", name, hash);
		g_string_truncate(pod, 58);
		for (int i = 0; i < 5; i++)
			g_string_append_c(pod, alphabet[g_rand_int_range(random, 0, 27)]);
		assert_workload(pod->str, NULL, name);
	}
}

static void assert_found(const char *logs, const char *cgroup, const char *expected, bool awaited)
{
	g_autofree char *found = NULL;
	struct pod_names names;

	assert_int_equal(kubelet_find(logs, cgroup, &names), awaited);
	found = g_strjoin("/", names.namespace, names.pod, names.container, NULL);
	assert_string_equal(found, expected);
}

static void test_layouts_of_containerd_and_cri_o(void **state)
{
	static const char *const cgroups[] = {
		"/kubepods/burstable/pod" UID "/" ID,
		"/kubepods/burstable/pod" UID "/crio-" ID,
		"/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID ".scope",
		"/kubepods.slice/kubepods-burstable.slice/" SLICE "/crio-" ID ".scope/container",
		"/system.slice/containerd.service/" SLICE ":cri-containerd:" ID,
		"/kubepods/pod" UID "/" ID "/docker/" OTHER_ID,
	};
	g_autofree char *logs = g_dir_make_tmp(NULL, NULL);
	g_autofree char *long_pod = g_strnfill(220, 'a');
	g_autofree char *cut =
		g_strdup_printf("containers/%s_shop_app-%.21s.log", long_pod, OTHER_ID);
	g_autofree char *long_names = g_strdup_printf("shop/%s/app", long_pod);
	const char *const entries[] = {"pods", "containers", "pods/shop_web-0_" UID,
				       "containers/web-0_shop_my-app-" ID ".log", cut};

	(void)state;
	assert_found(logs, cgroups[0], "//", false);
	assert_int_equal(g_chdir(logs), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
		assert_int_equal(g_mkdir(entries[i], 0700), 0);
		if (i == 2)
			assert_found(logs, cgroups[0], "shop/web-0/", true);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(cgroups); i++)
		assert_found(logs, cgroups[i], "shop/web-0/my-app", false);
	assert_found(logs, "/kubepods/pod" UID "/" OTHER_ID, long_names, false);
	assert_found(logs, "/" SLICE "/crio-conmon-" ID ".scope", "shop/web-0/", false);
	assert_found(logs, "/user.slice/user-9.slice/pod" UID "/" ID, "//", false);
	for (size_t i = G_N_ELEMENTS(entries); i-- > 0;)
		g_rmdir(entries[i]);
	g_rmdir(logs);
}

static void test_units(void **state)
{
	static const char *const cases[][2] = {
		{"shop.service", "shop"},
		{"worker@12.service", "worker"},
		{"gunicorn@blog.service", "gunicorn@blog"},
		{"user@9.service/app.service", "app"},
		{"run-tests.service", "run-tests"},
		{"user@9.service"},
		{"run-u12.service"},
		{"session-3.scope"},
		{".service"},
		{""},
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = service_from_unit(cases[i][0]);

		assert_int_equal(g_strcmp0(name, cases[i][1]), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_workloads_by_name),
		cmocka_unit_test(test_every_pod_of_a_deployment_has_its_name),
		cmocka_unit_test(test_layouts_of_containerd_and_cri_o),
		cmocka_unit_test(test_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
