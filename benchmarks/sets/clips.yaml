# Each benchmark set's source on GitHub, its classes, and the clips of each split.
halmstad-thermal:
  source: DroneDetectionThesis/Drone-detection-dataset
  commit: 442d0c6750708cc221636f7a1fd31cbd8cb0aeb8
  reader: halmstad
  classes: [airplane, bird, drone, helicopter]
  splits:  # the first and last numbers of each run of clips; a scene is in one split only
    train:
      IR_AIRPLANE: [[1, 4], [24, 39], [46, 65], [71, 74]]
      IR_BIRD: [[1, 13], [38, 44], [49, 53], [60, 74]]
      IR_DRONE: [[1, 115]]
      IR_HELICOPTER: [[1, 30]]
    val:
      IR_AIRPLANE: [[5, 23]]
      IR_BIRD: [[14, 25], [75, 79]]
      IR_DRONE: [[138, 157]]
      IR_HELICOPTER: [[44, 55]]
halmstad-visible:
  source: DroneDetectionThesis/Drone-detection-dataset
  commit: 442d0c6750708cc221636f7a1fd31cbd8cb0aeb8
  reader: halmstad
  classes: [airplane, bird, drone, helicopter]
  splits:  # the first and last numbers of each run of clips; a scene is in one split only
    train:
      V_AIRPLANE: [[5, 37], [52, 59]]
      V_BIRD: [[1, 4], [24, 51]]
      V_DRONE: [[1, 9], [40, 40], [42, 44], [54, 65], [103, 114]]
      V_HELICOPTER: [[1, 10], [15, 18]]
    val:
      V_AIRPLANE: [[1, 4]]
      V_BIRD: [[6, 15]]
      V_DRONE: [[45, 53]]
      V_HELICOPTER: [[57, 61]]
wild/aerial-cars:
  source: jekhor/aerial-cars-dataset
  commit: d2ed927fe2b06e4794e90d6320152b940808ddd9
  reader: aerial_cars
  classes: [car, truck, bus, minibus, cyclist]
  splits:  # the pictures' common name, and the first and last number
    train:
      MOS155: [MOS, 155, 179]
    val:
      MOS74: [MOS, 74, 93]
      MunichStreet02: [MunichStreet02-MOS, 74, 93]
wild/microscopy:
  source: Demozsj/Detection-Sperm
  commit: 48584b024fa5bfcc41d1612a8b42a152633d4bb9
  reader: microscopy
  classes: [sperm, impurity]
  splits:  # the number of frames
    train: {S_0001: 45, S_0002: 19, S_0004: 82}
    val: {S_0003: 38, S_0005: 36}
wild/radar:
  source: Jiangxb8/Video-SAR
  commit: 28a6ee2cff7913d817816c01589e46c862927df0
  reader: radar
  classes: [car_shadow]
  splits:  # the first and last picture
    train: {sar: [1, 150]}
    val: {sar: [301, 380]}
wild/shuttlecock:
  source: alenzenx/TrackNetV3
  commit: d1d96f39d275970d3597a45926f4f46e6ee85e2c
  reader: shuttlecock
  classes: [shuttlecock]
  splits:
    train: [2, 8, 9, 14, 17, 26, 28, 34, 39]
    val: [29, 38, 42]
