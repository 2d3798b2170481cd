FOLDS = 5


class Calibrator: ...
