// The second turn sets fewer elements than it reads, and finds the first one's.
// launch: --grid 1 --block 1 --arg f32[4]=iota --arg f32[2] --arg i32=2
// expect: uninit-read
extern "C" __global__ void k(const float* a, float* o, int few) {
  float kept[2];
  for (int turn = 0; turn < 2; turn++) {
    float terms[4];
    int i = 0;
    do terms[i] = a[i];
    while (++i < (FIX(turn ? few : 4, 4)));
    kept[turn] = terms[3];
  }
  o[0] = kept[0];
  o[1] = kept[1];  // site
}
