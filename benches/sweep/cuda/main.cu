// Times CUB and Thrust for the sweep. A request's work is `name/element`, as `serve.cuh` takes it.

#include "case.cuh"
#include "serve.cuh"

int main() {
    serve([](const std::string& work, const Request& request) {
        auto row = rows().find(work);
        if (row == rows().end()) fail("`" + work + "` is not a row");
        return row->second(request);
    });
}
