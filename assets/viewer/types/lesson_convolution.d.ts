// What the convolution's chapter adds to the lesson's view model.

interface Lesson {
  convolution: Lesson["step"];
}
