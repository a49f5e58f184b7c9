from densenet_keras.cli import main

main()
