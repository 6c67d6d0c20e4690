#include "core/problem/compiler_program.h"

#include "base/environment.h"
#include "base/installed.h"
#include "core/problem/python.h"

const char *host_compiler_program(enum language language)
{
    static const struct {
        const char *variable, *program;
    } compilers[LANGUAGE_COUNT] = {[LANGUAGE_C] = {"LODE_CC", "cc"},
                                   [LANGUAGE_CPP] = {"LODE_CXX", "c++"},
                                   [LANGUAGE_FORTRAN] = {"LODE_FC", "gfortran"}};
    const char *chosen =
        compilers[language].variable ? environment_text(compilers[language].variable) : NULL;
    return chosen ? chosen : compilers[language].program;
}

const char *offline_program(struct arena *arena, enum backend backend)
{
    return backend == BACKEND_HIP ? installed_program(arena, "hipcc", "ROCM_PATH", "/opt/rocm")
                                  : installed_cuda_program(arena, "nvcc");
}

const char *compiler_file(struct arena *arena, enum language language, enum backend backend)
{
    const char *name =
        language == LANGUAGE_TRITON ? python_program() : host_compiler_program(language);
    const char *file = name                               ? installed_on_path(arena, name)
                       : languages[language].is_cuda_like ? offline_program(arena, backend)
                                                          : NULL;
    return file ? file : "";
}
