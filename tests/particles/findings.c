#include "particles/findings.h"

void assert_findings(Outcome outcome) {
    const double rounding = 1e-6;
    cr_assert(!strstr(outcome.err, "warning"), "%s", outcome.err);
    g_autoptr(GList) names = json_object_get_members(json_node_get_object(outcome_member(outcome, "report")));
    cr_assert(names);
    for (const GList *name = names; name; name = name->next) {
        Numbers finding = report_array(outcome, name->data);
        size_t count = finding.count / 3;
        for (size_t k = 0; k < count; k++) {
            double value = finding.at[k], sigma = finding.at[count + k], exact = finding.at[2 * count + k];
            cr_expect(fabs(value - exact) <= SIGMAS * sigma + rounding * fabs(exact),
                      "%s[%zu] is %.9g +- %.3g, not %.9g", (const char *)name->data, k, value, sigma, exact);
        }
    }
}

const char *in_f64(const char *path) {
    const char *absolute = keep(g_canonicalize_filename(path, NULL));
    return scratch_write("double.koshi", text_of("precision = f64\nimport \"%s\"\n", absolute));
}
