// The scene of the convolution's chapter.

import { StepScene } from "./diagram.js";

export class ConvolutionScene extends StepScene {}
