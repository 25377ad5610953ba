#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace llm {

using Json = nlohmann::json;

// Leaves out every null, which in Hugging Face's files stands for the default.
inline Json read_json(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("can't open " + path.string());
  Json without_nulls = Json::object();
  without_nulls.merge_patch(Json::parse(file));
  return without_nulls;
}

}  // namespace llm
