#include "resolve/operand.h"

#include <string.h>

#include "resolve/caller.h"
#include "resolve/registers.h"
#include "resolve/usdt.h"

/* Fixed names all go in this table, each under the number of its entry. */
#define TEXT_TABLE 0

static const struct operand unreadable = {.form = FORM_UNREADABLE};

static struct operand operand_at(int slot, s64 offset)
{
	if (slot < 0)
		return unreadable;
	return (struct operand){.form = FORM_NUMBER, .base = slot, .offset = offset, .size = 8};
}

static void operand_add_label(struct plan *plan, u16 table, u32 value, const char *text)
{
	struct plan_label *label = &plan->labels[plan->label_count];

	if (plan->label_count == PLAN_LABELS || !text)
		return;
	plan->label_count++;
	label->table = table;
	label->value = value;
	g_strlcpy(label->text, text, sizeof(label->text));
}

static struct operand operand_of_text(struct plan *plan, const char *text)
{
	struct operand operand = operand_at(SLOT_ZERO, 0);
	u32 entry = 0;

	while (entry < plan->label_count && (plan->labels[entry].table != TEXT_TABLE ||
					     strcmp(plan->labels[entry].text, text) != 0))
		entry++;
	if (entry == plan->label_count)
		operand_add_label(plan, TEXT_TABLE, entry, text);
	operand.form = FORM_LABEL;
	operand.offset = entry;
	return operand;
}

static struct operand operand_of_source(struct planner *planner, const struct value *value,
					const struct place *place)
{
	struct symbol symbol = {.address = value->number};

	switch (value->source) {
	case FROM_NOTHING:
		return (struct operand){.form = FORM_ABSENT};
	case FROM_ARGUMENT:
		if (place->usdt_arguments)
			return usdt_argument(planner->image, place->usdt_arguments,
					     (int)value->number);
		if (!place->clone)
			return operand_at(registers_argument((int)value->number), 0);
		planner_note_unavailable(planner, "an argument", "%s may have lost or moved it",
					 place->clone);
		return unreadable;
	case FROM_RESULT:
		return place->is_tail_call ? unreadable : operand_at(registers_result(), 0);
	case FROM_REGISTER:
		return operand_at(registers_named(value->text), 0);
	case FROM_CONSTANT:
		return operand_at(SLOT_ZERO, value->number);
	case FROM_ADDRESS:
		if (value->text && !image_symbol(planner->image, value->text, &symbol))
			return unreadable;
		return operand_at(SLOT_BIAS, (s64)symbol.address);
	case FROM_SLOT:
		return operand_at((int)value->number, 0);
	case FROM_CALLER:
		return operand_at(SLOT_ZERO, (s64)caller_rule(planner->image, place->address));
	case FROM_TEXT:
		return operand_of_text(planner->plan, value->text);
	default:
		return unreadable;
	}
}

static u16 operand_label_table(struct planner *planner, const struct labels *labels)
{
	u16 table = GPOINTER_TO_UINT(g_hash_table_lookup(planner->tables_by_names, labels->names));

	if (table)
		return table;
	table = ++planner->label_tables;
	g_hash_table_insert(planner->tables_by_names, (void *)labels->names,
			    GUINT_TO_POINTER(table));
	for (u32 i = 0; i < labels->count; i++)
		operand_add_label(planner->plan, table, labels->first + i, labels->names[i]);
	return table;
}

struct operand operand_compile(struct planner *planner, const struct value *value,
			       const struct place *place)
{
	struct operand operand = operand_of_source(planner, value, place);

	if (operand.form != FORM_NUMBER)
		return operand;
	if (operand.loads + value->loads > OPERAND_LOADS ||
	    (operand.loads && !value->loads && value->offsets[0]))
		return unreadable;
	if (!operand.loads)
		operand.offset = (s64)((u64)operand.offset + value->offsets[0]);
	for (int i = 0; i < value->loads; i++, operand.loads++)
		if (operand.loads)
			operand.then[operand.loads - 1] = value->offsets[i];
	if (value->size || value->loads)
		operand.size = (s8)(value->size ? value->size : 8);
	if (!value->labels.names)
		return operand;
	operand.form = FORM_LABEL;
	operand.label = operand_label_table(planner, &value->labels);
	return operand;
}
