// SPDX-License-Identifier: MIT
// Fields may be added, and none may ever change its meaning.
#include "common/report/json.hpp"
#include "tools/tune/command.hpp"

namespace lowlat {

std::string plan_json(const tune::Plan &plan, const std::string &boot_parameters) {
    Json files = Json::array();
    for (const tune::FileChange &file : plan.changes.files)
        if (file.old_value != file.new_value)
            files.push_back(
                {{"path", file.path}, {"from", file.old_value}, {"to", file.new_value}});
    Json tasks = Json::array();
    for (const tune::TaskChange &task : plan.changes.tasks)
        if (task.old_cpus != task.new_cpus)
            tasks.push_back({{"tid", task.tid},
                             {"from", sys::write_cpu_list(task.old_cpus)},
                             {"to", sys::write_cpu_list(task.new_cpus)}});
    const Json json = {{"cpus", plan.tuning.cpus},
                       {"quiet", std::vector(plan.quiet.begin(), plan.quiet.end())},
                       {"huge_pages", plan.tuning.huge_pages},
                       {"files", files},
                       {"tasks", tasks},
                       {"boot_parameters", or_null(boot_parameters)},
                       {"notes", plan.notes}};
    return json.dump(2) + "\n";
}

} // namespace lowlat
