-- Updates a map. The account is kept by ghc_main.c, in the runtime's own callback.
module Maps where

import Control.Exception (evaluate)
import Data.List (foldl')
import qualified Data.Map.Strict as Map

foreign export ccall work :: Int -> IO ()

work :: Int -> IO ()
work rounds = () <$ evaluate (foldl' add Map.empty [1 .. rounds * 10000])
  where add kept i = Map.insert (i * 7919 `mod` 50021) (toInteger i) kept
