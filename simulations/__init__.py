"""What is drawn: data generators and simulators. Nothing here sees a prediction."""
