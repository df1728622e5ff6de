// Parses each line of a file with simdjson, and prints the number of objects and the CPU seconds.
// Only the parsing is timed: the file is in memory and split into lines beforehand.
#include <simdjson.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <string_view>
#include <vector>

int main(int argc, char **argv)
{
    if (argc != 2) {
        std::fputs("usage: simdjson_peer FILE\n", stderr);
        return 2;
    }
    simdjson::padded_string text = simdjson::padded_string::load(argv[1]);
    std::vector<std::string_view> lines;
    for (std::string_view rest = text; !rest.empty();) {
        lines.push_back(rest.substr(0, rest.find('\n')));
        rest.remove_prefix(std::min(lines.back().size() + 1, rest.size()));
    }

    simdjson::dom::parser parser;
    size_t objects = 0;
    std::clock_t start = std::clock();
    for (std::string_view line : lines)
        objects += parser.parse(line.data(), line.size(), false).is_object();
    std::printf("%zu %f\n", objects, double(std::clock() - start) / CLOCKS_PER_SEC);
}
