// Finds the brightest pixel of each frame of an array in memory.
#include <ppipe.h>
#include <stdio.h>

enum { FRAMES = 3, PIXELS = 1000 };

int main(void) {
    static uint16_t frames[FRAMES][PIXELS];
    for (int f = 0; f < FRAMES; f++)
        frames[f][100 * f + 7] = (uint16_t)(50 + f);

    ppipe_own_hdf5(); // this program makes no other use of libhdf5
    ppipe_job *job = ppipe_job_from_text("stages: {peak: {op: max, input: frames, axis: 1}}");
    ppipe_result *result = NULL;
    uint16_t value[FRAMES];
    int64_t index[FRAMES];
    ppipe_status status =
        ppipe_job_add_array(job, "frames", PPIPE_UINT16, 2, (int64_t[]){FRAMES, PIXELS}, NULL, frames, NULL);
    if (status == PPIPE_OK)
        status = ppipe_job_run(job, &result);
    if (status == PPIPE_OK)
        status =
            ppipe_result_read(result, "results/peak/value", NULL, NULL, PPIPE_UINT16, value, sizeof value);
    if (status == PPIPE_OK)
        status =
            ppipe_result_read(result, "results/peak/index", NULL, NULL, PPIPE_INT64, index, sizeof index);

    if (status != PPIPE_OK)
        fprintf(stderr, "%s\n", ppipe_error());
    for (int f = 0; status == PPIPE_OK && f < FRAMES; f++)
        printf("frame %d: %d at pixel %d\n", f, value[f], (int)index[f]);
    ppipe_result_close(result);
    ppipe_job_free(job);
    return (int)status;
}
