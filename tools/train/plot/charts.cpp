#include "tools/train/plot/charts.h"

#include <algorithm>
#include <utility>

namespace nnc::train {

void add_curves(plot::Chart& chart, const Model& model, const History& history, const Curves& curves, bool by_epoch) {
  chart.x_label = by_epoch ? "epoch" : "step";
  std::vector<plot::Mark> marks;
  double start = 0;
  for (auto first = history.epochs.begin(); first != history.epochs.end();) {
    const auto last =
        std::find_if(first, history.epochs.end(), [&](const Epoch& epoch) { return epoch.stage != first->stage; });
    const auto place = [&](const Epoch& epoch) {
      return start + static_cast<double>(by_epoch ? epoch.number : epoch.step);
    };
    const Stage& stage = model.stages.at(first->stage);
    const std::vector<NamedValue> scores = scores_of(stage);
    for (const auto& [name, values] :
         {std::pair{curves.training, &Epoch::scores}, {curves.validation, &Epoch::valid}}) {
      for (size_t i = 0; i < ((*first).*values).size() && !name.empty(); ++i) {
        plot::Curve curve{name, {}, curves.exploded};
        for (auto epoch = first; epoch != last; ++epoch)
          curve.points.push_back({place(*epoch), ((*epoch).*values).at(i)});
        chart.add(scores.at(i).name, std::move(curve));
      }
    }
    marks.push_back({start, stage.name});
    start = place(*std::prev(last));
    first = last;
  }
  if (marks.size() > std::max<size_t>(chart.marks.size(), 1)) chart.marks = std::move(marks);
}

bool has_epochs(const std::vector<Schedule>& schedules) {
  return std::all_of(schedules.begin(), schedules.end(), [](const Schedule& each) { return each.reads_data; });
}

}  // namespace nnc::train
