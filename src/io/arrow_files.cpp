#include "io/arrow_files.hpp"

#include <charconv>
#include <numeric>

#include <dlfcn.h>

#include "tare/arrow.hpp"

#include "io/arrow_export.hpp"
#include "runtime/parallel.hpp"

namespace tare {
namespace detail {
namespace {

// What the cells of the files point into.
struct OpenedFiles {
  std::vector<FileText> texts;
  std::unique_ptr<ArrowFiles> files;
  std::vector<Index> starts = {0};  // Each part's first row, and then the end.
};

// The rows [first, last). The parts that hold them are decoded side by side.
DataFrame decode_rows(const FileText& text, const std::shared_ptr<const OpenedFiles>& opened,
                      Index first, Index last, const std::vector<int>& columns) {
  const std::vector<Index>& starts = opened->starts;
  // With no rows, one part still tells the columns.
  const Index begin =
      std::upper_bound(starts.begin(), starts.end() - 1, first) - starts.begin() - 1;
  const Index end =
      std::max<Index>(std::ranges::lower_bound(starts, last) - starts.begin(), begin + 1);
  struct Owner {
    std::shared_ptr<const OpenedFiles> opened;
    std::vector<DataFrame> parts;
  };
  const auto owner = std::make_shared<Owner>(Owner{opened, std::vector<DataFrame>(end - begin)});
  kernels::parallel_tasks(text.threads(), end - begin, [&](Index at, int /*worker*/) {
    const Index start = starts[begin + at];
    const Index rows = std::min(last, starts[begin + at + 1]) - start;
    ArrowArrayStream stream{};
    opened->files->read(begin + at, rows, columns, &stream);
    owner->parts[at] = frame_of(&stream, text.name()).slice(first - start, rows);
  });
  DataFrame all = owner->parts[0].slice(0, 0);
  for (const DataFrame& part : owner->parts) all.append(part);
  all.owner = owner;
  return all;
}

OpenTyped open_sources(const FileText& whole, std::vector<FileText> texts,
                       const std::vector<PartitionKey>& keys) {
  const auto opened = std::make_shared<OpenedFiles>(OpenedFiles{std::move(texts)});
  std::vector<ArrowSource> sources;
  sources.reserve(opened->texts.size());
  for (const FileText& text : opened->texts)
    sources.push_back({text.name(), text.view(), *arrow_format_of(text.view())});
  opened->files = arrow_module(sources[0].name, sources[0].format).open(sources, keys);
  for (const Index rows : opened->files->part_rows()) {
    require(rows < kNowhere / 65'536 - opened->starts.back(), "{} is damaged", whole.name());
    opened->starts.push_back(opened->starts.back() + rows);
  }
  const Index rows = opened->starts.back();
  require(std::ranges::count(whole.team().gather_each(rows), rows) == whole.team().count(),
          "{} is not the same for every process: the rows differ in number", whole.name());

  const DataFrame head = decode_rows(whole, opened, 0, std::min(rows, kHeadRows), {});
  return [opened, head, rows](const FileText& text) {
    const auto share = [opened, head, rows, text](std::vector<int> columns) {
      const Index first = rows * text.team().index() / text.team().count();
      const Index last = rows * (text.team().index() + 1) / text.team().count();
      const std::size_t width = columns.empty() ? head.columns.size() : columns.size();
      text.require_memory(static_cast<double>(last - first) *
                          static_cast<double>(width * sizeof(float)));
      for (int& column : columns) column = head.columns[column].source;
      return decode_rows(text, opened, first, last, columns);
    };
    return TypedFile{head, share, {opened, opened->files.get()}};
  };
}

// As Spark does, it passes over _SUCCESS, checksums and the folders of unfinished tasks.
void load_parts(const FileText& whole, const std::filesystem::path& folder,
                std::vector<FileText>& texts) {
  std::error_code error;
  std::vector<std::filesystem::path> paths;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error))
    paths.push_back(at->path());
  require(!error, "cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(paths);
  for (const std::filesystem::path& path : paths) {
    const std::string name = path.filename().string();
    require(name != "_delta_log" && name != ".hoodie",
            "cannot read {}: it is a Delta or Hudi table, whose files also hold rows that were "
            "deleted; export it as plain Parquet",
            whole.name());
    const bool hidden =
        name.starts_with('.') || (name.starts_with('_') && name.find('=') == name.npos);
    if (hidden || name.ends_with("_$folder$")) continue;
    if (std::filesystem::is_directory(path, error)) {
      load_parts(whole, path, texts);
      continue;
    }
    require(
        !std::filesystem::is_other(path, error) &&
            arrow_format_of(texts.emplace_back(path, whole.options(), /*looks_first=*/true).view())
                .has_value(),
        "cannot read {}: it is a folder, and {} in it is no Parquet or Arrow file", whole.name(),
        path.string());
  }
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    std::uint8_t byte = 0;
    const bool escaped =
        text.size() > 2 && text[0] == '%' &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

// From Hive's folders, as in year=2020/country=NZ/part-0.parquet.
std::vector<PartitionKey> partition_keys(const FileText& whole,
                                         const std::vector<FileText>& texts) {
  std::vector<PartitionKey> keys;
  for (const FileText& text : texts) {
    std::size_t count = 0;
    bool same = true;
    for (const auto& step :
         std::filesystem::path(text.name().substr(whole.name().size())).parent_path()) {
      const std::size_t mark = step.native().find('=');
      if (mark == std::string::npos) continue;
      const std::string name = percent_decoded(step.native().substr(0, mark));
      const std::string value = percent_decoded(step.native().substr(mark + 1));
      if (&text == texts.data()) keys.push_back({name});
      same = count < keys.size() && keys[count].name == name;
      if (!same) break;
      PartitionKey& key = keys[count++];
      key.values.emplace_back();
      if (value == "__HIVE_DEFAULT_PARTITION__") continue;
      key.holds_integers &= spells_int64(value);
      key.values.back() = value;
    }
    require(same && count == keys.size(),
            "cannot read {}: the folders of {} and {} name different columns", whole.name(),
            texts[0].name(), text.name());
  }
  return keys;
}

}  // namespace

std::optional<ArrowFormat> arrow_format_of(std::string_view bytes) {
  // A header such as PAR1,PAR2 starts alike, but goes on as text.
  if (std::ranges::none_of(bytes.substr(0, 16), is_control)) return std::nullopt;
  if (bytes.starts_with("PAR1")) return ArrowFormat::parquet;
  if (bytes.starts_with("ARROW1")) return ArrowFormat::ipc_file;
  if (bytes.starts_with("\xff\xff\xff\xff")) return ArrowFormat::ipc_stream;
  return std::nullopt;
}

std::optional<ArrowFormat> arrow_format_for(const std::filesystem::path& path) {
  const std::string extension = lowered(path.extension().string());
  if (extension == ".gz") return arrow_format_for(path.stem());
  if (extension == ".parquet") return ArrowFormat::parquet;
  if (extension == ".arrow" || extension == ".feather") return ArrowFormat::ipc_file;
  return std::nullopt;
}

const ArrowModule& arrow_module(std::string_view file, ArrowFormat format) {
  void* library = dlopen("libtare_arrow.so", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library == nullptr ? nullptr : dlsym(library, "tare_arrow_module_1");
  if (entry == nullptr) {
    refuse(
        "{}: {} files need Apache Arrow, which this Tare lacks. Install Tare with pip, or build "
        "it where CMake finds Arrow or pyarrow, or use CSV ({})",
        file, format_name(format), dlerror());
  }
  return *reinterpret_cast<decltype(&tare_arrow_module_1)>(entry)();
}

OpenTyped open_arrow_file(const FileText& bytes) { return open_sources(bytes, {bytes}, {}); }

OpenTyped open_arrow_folder(const FileText& named) {
  std::vector<FileText> texts;
  load_parts(named, named.name(), texts);
  require(!texts.empty(), "cannot read {}: it is a folder with no Parquet or Arrow file",
          named.name());
  const std::vector<PartitionKey> keys = partition_keys(named, texts);
  return open_sources(named, std::move(texts), keys);
}

}  // namespace detail

void check_output_format(const std::filesystem::path& path) {
  if (const auto format = detail::arrow_format_for(path))
    detail::arrow_module(path.string(), *format);
}

}  // namespace tare
