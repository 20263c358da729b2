#include "output/finding_json.h"

#include "output/json.h"

void finding_json_add(json_object *object, struct findings *findings)
{
	static const char *const verdicts[] = {"unknown", "healthy", "findings"};
	json_object *array = json_put_array(object, "findings");

	for (u32 i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];
		json_object *item = json_object_new_object();

		json_put_text(item, "kind", findings_kind_name(finding->kind));
		json_put_text(item, "summary", finding->summary->str);
		json_put_text(item, "advice", finding->advice->str);
		json_put_real(item, "cost_share", finding->cost);
		json_object_array_add(array, item);
	}
	json_put_text(object, "verdict", verdicts[findings->verdict]);
	json_put_text(object, "verdict_text", findings->all_clear);
	findings_free(findings);
}
